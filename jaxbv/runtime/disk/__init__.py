"""Compiled programs kept between runs, so that a later run neither traces nor compiles them."""
