# The provider locks the VDC group that owns a gateway, if there is one. A resource
# names only its gateway, so that is as near as a key can get.
limit "edge_gateway" {
  types = [
    "vcd_network_routed_v2",
    "vcd_nsxt_alb_edgegateway_service_engine_group",
    "vcd_nsxt_alb_pool",
    "vcd_nsxt_alb_settings",
    "vcd_nsxt_alb_virtual_service",
    "vcd_nsxt_edgegateway_*",
    "vcd_nsxt_firewall",
    "vcd_nsxt_ip_set",
    "vcd_nsxt_ipsec_vpn_tunnel",
    "vcd_nsxt_nat_rule",
    "vcd_nsxt_route_advertisement",
    "vcd_nsxt_security_group",
  ]
  key = self.edge_gateway_id
}

limit "vdc_group" {
  types = [
    "vcd_nsxt_distributed_firewall",
    "vcd_nsxt_distributed_firewall_rule",
    "vcd_nsxt_dynamic_security_group",
  ]
  key = self.vdc_group_id
}

limit "vapp" {
  types = [
    "vcd_inserted_media",
    "vcd_vapp_network",
    "vcd_vapp_org_network",
    "vcd_vapp_vm",
    "vcd_vm_internal_disk",
  ]
  key = [
    coalesce(self.org, try(provider.org, null)),
    coalesce(self.vdc, try(provider.vdc, null)),
    self.vapp_name,
  ]
}

find "vapp" {
  types = ["vcd_vapp"]
  id    = "${coalesce(self.org, provider.org)}.${coalesce(self.vdc, provider.vdc)}.${self.name}"
}

find "vapp_vm" {
  types = ["vcd_vapp_vm"]
  id    = "${coalesce(self.org, provider.org)}.${coalesce(self.vdc, provider.vdc)}.${self.vapp_name}.${self.name}"
}

find "catalog" {
  types = ["vcd_catalog"]
  id    = "${coalesce(self.org, provider.org)}.${self.name}"
}
