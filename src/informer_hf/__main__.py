import sys

from informer_hf.cli import main

sys.exit(main())
