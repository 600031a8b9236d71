"""The dashboard: pages, forms and the socket."""
