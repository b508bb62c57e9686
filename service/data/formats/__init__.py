"""One module per format, each giving a `Table` whose cells are not interpreted yet."""
