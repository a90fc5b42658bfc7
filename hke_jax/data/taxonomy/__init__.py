"""Reading a taxonomy: names, and which lies inside which. A form that is not recognised is refused."""
