"""`python -m service` is the `lasso-service` command."""

from service.cli import main

main()
