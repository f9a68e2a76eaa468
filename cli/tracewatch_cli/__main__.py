from tracewatch_cli.main import main

main()
