variable "name" { type = string }
variable "replicas" { type = number }
variable "release" { type = string }
variable "subnet" { type = string }

resource "terraform_data" "replica" {
  count = var.replicas

  input = {
    name    = "${var.name}-${count.index}"
    address = cidrhost(var.subnet, count.index + 10)
  }
  triggers_replace = var.release

  lifecycle {
    create_before_destroy = true
  }
}

output "addresses" {
  value = terraform_data.replica[*].output.address
}
