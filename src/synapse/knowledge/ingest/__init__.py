"""From files, folders, ZIPs, web pages and git repositories to stored documents."""
