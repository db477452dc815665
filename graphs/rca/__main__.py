import gc
import sys

from graphs.rca.command import main

if __name__ == "__main__":
    status = main()
    gc.freeze()  # Spares the interpreter a last walk over all that the libraries allocated.
    sys.exit(status)
