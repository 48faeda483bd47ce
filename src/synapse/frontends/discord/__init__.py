"""The Discord bot. Only `settings` may be imported without the `media` extra."""
