"""What surrounds every screen: the server, the menu, the toolbar and incoming links."""
