# Six stacks that need no provider, account or network: terraform_data is built in.
# Each is an ordinary root configuration with a state of its own. See docs/estates.md.

variable "range" {
  description = "Changing it replaces the network, and so the database and every service."
  type        = string
  default     = "10.0.0.0/16"
}

resource "terraform_data" "network" {
  triggers_replace = var.range
}

output "id" {
  value = terraform_data.network.id
}

output "subnets" {
  value = { for i, name in ["database", "api", "web", "jobs"] : name => cidrsubnet(var.range, 8, i) }
}
