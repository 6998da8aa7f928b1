
team "network" {
  users  = ["net-ci", "net-oncall"]
  stacks = ["network-*"]
  may    = "apply"
  pools  = ["default"]
}

team "apps" {
  users  = ["app-ci"]
  stacks = ["app-*"]
  may    = "apply"
  pools  = ["default"]
}

# A user may be in several teams. This one lets the apps read the network's outputs.
team "network-clients" {
  users  = ["app-ci"]
  stacks = ["network-*"]
  may    = "outputs"
}

approval "prod" {
  stacks = ["*-prod"]
  by     = ["network"]
}
