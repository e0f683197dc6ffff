"""The tables of the site file that every site has. Each feature adds its own."""
