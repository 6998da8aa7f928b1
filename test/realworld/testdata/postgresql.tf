terraform {
  required_providers {
    postgresql = { source = "cyrilgdn/postgresql" }
  }
}

# The host, port and user come from the environment.
provider "postgresql" {
  sslmode = "disable"
}

resource "random_password" "app" {
  length  = 16
  special = false
}

resource "postgresql_role" "app" {
  name             = "app"
  login            = true
  password         = random_password.app.result
  connection_limit = 5
}

resource "postgresql_role" "reader" {
  name = "reader"
}

resource "postgresql_database" "shop" {
  name  = "shop"
  owner = postgresql_role.app.name
}

resource "postgresql_schema" "orders" {
  name     = "orders"
  database = postgresql_database.shop.name
  owner    = postgresql_role.app.name
}

resource "postgresql_grant" "reader" {
  database    = postgresql_database.shop.name
  schema      = postgresql_schema.orders.name
  role        = postgresql_role.reader.name
  object_type = "schema"
  privileges  = ["USAGE"]
}

output "password" {
  value     = postgresql_role.app.password
  sensitive = true
}
