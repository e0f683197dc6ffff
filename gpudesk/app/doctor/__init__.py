"""`gpudesk doctor`: checks each link between a login and a notebook, and says how to mend a broken one."""
