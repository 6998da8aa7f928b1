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

# These need subscription_id in the provider's block.
find "resource_group" {
  types = ["azurerm_resource_group"]
  id    = "/subscriptions/${provider.subscription_id}/resourceGroups/${self.name}"
}

find "virtual_network" {
  types = ["azurerm_virtual_network"]
  id    = "/subscriptions/${provider.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/virtualNetworks/${self.name}"
}

find "subnet" {
  types = ["azurerm_subnet"]
  id    = "/subscriptions/${provider.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/virtualNetworks/${self.virtual_network_name}/subnets/${self.name}"
}

find "security_group" {
  types = ["azurerm_network_security_group"]
  id    = "/subscriptions/${provider.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/networkSecurityGroups/${self.name}"
}

find "public_ip" {
  types = ["azurerm_public_ip"]
  id    = "/subscriptions/${provider.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/publicIPAddresses/${self.name}"
}

find "network_interface" {
  types = ["azurerm_network_interface"]
  id    = "/subscriptions/${provider.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/networkInterfaces/${self.name}"
}

find "storage_account" {
  types = ["azurerm_storage_account"]
  id    = "/subscriptions/${provider.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Storage/storageAccounts/${self.name}"
}
