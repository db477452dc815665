import sys

from graphs.baseline.command import main

if __name__ == "__main__":
    sys.exit(main())
