"""How `explain` answers from records, text, the cloud and a store. Imports no command."""
