# Azure's names do not depend on case.
limit "virtual_network" {
  types = ["azurerm_subnet"]
  key   = [lower(self.resource_group_name), lower(self.virtual_network_name)]
}

limit "virtual_network" {
  types = ["azure:network/subnet:Subnet"]
  key   = [lower(self.resourceGroupName), lower(self.virtualNetworkName)]
}

limit "route_table" {
  types = ["azurerm_route"]
  key   = [lower(self.resource_group_name), lower(self.route_table_name)]
}

limit "route_table" {
  types = ["azure:network/route:Route"]
  key   = [lower(self.resourceGroupName), lower(self.routeTableName)]
}
