"""All that is known of earlier formats. Each migration goes one way, from a stored format to the present one."""
