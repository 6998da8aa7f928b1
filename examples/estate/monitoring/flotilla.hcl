# The alarms refer to nothing in these stacks, but would ring if they came first.
after = ["../services/api", "../services/web"]
