"""The bundled DBC files."""
