from lifeloop.cli.main import main

raise SystemExit(main())
