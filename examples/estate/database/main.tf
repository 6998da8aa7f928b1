data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "../network/terraform.tfstate" }
}

resource "terraform_data" "server" {
  input            = cidrhost(data.terraform_remote_state.network.outputs.subnets.database, 10)
  triggers_replace = data.terraform_remote_state.network.outputs.id
}

output "url" {
  value     = "postgres://app:${terraform_data.server.id}@${terraform_data.server.output}/app"
  sensitive = true
}
