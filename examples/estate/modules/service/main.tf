variable "network" { type = string }
variable "subnet" { type = string }

variable "database" {
  type      = string
  sensitive = true
}

resource "terraform_data" "replica" {
  count = 2

  input            = cidrhost(var.subnet, count.index + 10)
  triggers_replace = [var.network, var.database]
}

output "addresses" {
  value = terraform_data.replica[*].output
}
