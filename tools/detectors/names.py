"""The built-in detectors under TADBench's names, and where each is defined."""

BUILT_IN = {
    "Quantile": "quantile:Quantile",
    "Multimodal_LSTM": "neural.multimodal_lstm:MultimodalLSTM",
    "TraceAnomaly": "neural.trace_anomaly:TraceAnomaly",
    "CRISP": "neural.crisp:CRISP",
    "TraceCRL": "neural.trace_crl:TraceCRL",
    "PUTraceAD": "neural.pu_trace_ad:PUTraceAD",
    "TraceVAE": "neural.trace_vae:TraceVAE",
    "GTrace": "neural.gtrace:GTrace",
}
