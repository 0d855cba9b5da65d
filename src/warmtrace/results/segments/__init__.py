"""Search segments and the gaps in their coverage."""
