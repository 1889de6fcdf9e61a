from hitparade.cli.main import main

raise SystemExit(main())
