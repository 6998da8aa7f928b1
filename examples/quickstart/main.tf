# A small stack that needs no provider, account or network: terraform_data is
# built in. Change a variable and apply again to see an update or a replacement.

variable "release" {
  description = "Changing it replaces every service."
  type        = string
  default     = "1.0.0"
}

variable "services" {
  description = "The number of replicas of each service."
  type        = map(number)
  default     = { api = 2, web = 1 }
}

resource "terraform_data" "network" {
  input = "10.0.0.0/16"
}

module "service" {
  source   = "./modules/service"
  for_each = var.services

  name     = each.key
  replicas = each.value
  release  = var.release
  subnet   = cidrsubnet(terraform_data.network.output, 8, index(keys(var.services), each.key))
}

resource "terraform_data" "announcement" {
  triggers_replace = var.release
  depends_on       = [module.service]

  provisioner "local-exec" {
    command = "echo Release ${var.release} is up"
  }
}

output "addresses" {
  value = { for name, service in module.service : name => service.addresses }
}
