from apo.cli.main import main

raise SystemExit(main())
