"""Settings as typed structs, one file a section, and the loader that fills them from YAML."""
