# One change at a time for each gateway, VDC group and vApp, unless a limit of the
# same name below says otherwise.
profiles = ["vcd"]

# The provider lets one call at a time into a gateway, for each of its processes.
provider "vcd" {
  processes = 8
}

# Cloud Director takes several IP sets at once. Lower max if yours answers "busy".
limit "edge_gateway" {
  types = ["vcd_nsxt_ip_set"]
  key   = self.edge_gateway_id
  max   = 8
}

# The VMs of one vApp go out in one call. A null key leaves a VM to the provider.
batch "vapp" {
  types = ["vcd_vapp_vm"]
  key = (
    coalesce(self.vm_name_in_template, self.copy_from_vm_id) == null && length(self.override_template_disk) == 0
    ? self.vapp_name : null
  )
  max     = 24
  command = ["vcd-vapp-batch"]
}

retry "busy" {
  types    = ["vcd_nsxt_ip_set"]
  errors   = ["(?i)entity .* is busy"]
  attempts = 5
}
