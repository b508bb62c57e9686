"""The ways of holding X. They solve the same problem behind one interface, `route.Route`."""
