terraform {
  required_providers {
    vcd = {
      source  = "vmware/vcd"
      version = ">= 3.13"
    }
  }
}

# Set by VCD_URL, VCD_ORG, VCD_VDC, VCD_USER and VCD_PASSWORD.
provider "vcd" {}

variable "edge_gateway_id" {
  type = string
}

variable "template_id" {
  type        = string
  description = "The URN of a vApp template with one VM."
}

resource "vcd_nsxt_ip_set" "host" {
  count           = 690
  edge_gateway_id = var.edge_gateway_id
  name            = "host-${count.index}"
  ip_addresses    = [cidrhost("10.20.0.0/22", count.index + 1)]
}

resource "vcd_vapp" "web" {
  name = "web"
}

resource "vcd_vapp_vm" "web" {
  count            = 24
  vapp_name        = vcd_vapp.web.name
  name             = "web-${count.index}"
  computer_name    = "web-${count.index}"
  vapp_template_id = var.template_id
  cpus             = 2
  memory           = 2048
}
