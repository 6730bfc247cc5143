"""Who can open the outcomes, and when: the vault, the key file, and earlier exposure."""
