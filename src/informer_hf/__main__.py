import sys

from informer_hf.cli.main import main

sys.exit(main())
