data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "../../network/terraform.tfstate" }
}

data "terraform_remote_state" "database" {
  backend = "local"
  config  = { path = "../../database/terraform.tfstate" }
}

module "service" {
  source = "../../modules/service"

  network  = data.terraform_remote_state.network.outputs.id
  subnet   = data.terraform_remote_state.network.outputs.subnets.web
  database = data.terraform_remote_state.database.outputs.url
}

output "addresses" {
  value = module.service.addresses
}
