"""Tools around the product, which never imports them."""
