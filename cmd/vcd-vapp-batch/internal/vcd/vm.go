package vcd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// vm holds the arguments of vcd_vapp_vm that must be right before the first boot,
// or that no update would set: Flotilla stores those as configured, so each must be
// carried out or refused here. The provider updates all others.
type vm struct {
	Org          string            `json:"org"`
	VDC          string            `json:"vdc"`
	VAppName     string            `json:"vapp_name"`
	Name         string            `json:"name"`
	Description  string            `json:"description"`
	ComputerName string            `json:"computer_name"`
	TemplateID   string            `json:"vapp_template_id"`
	CatalogName  string            `json:"catalog_name"`
	TemplateName string            `json:"template_name"`
	AcceptEULAs  *bool             `json:"accept_all_eulas"`
	PowerOn      *bool             `json:"power_on"`
	CPUs         int               `json:"cpus"`
	Cores        int               `json:"cpu_cores"`
	Memory       int               `json:"memory"`
	Storage      string            `json:"storage_profile"`
	Sizing       string            `json:"sizing_policy_id"`
	Placement    string            `json:"placement_policy_id"`
	Properties   map[string]string `json:"guest_properties"`
	Networks     []nic             `json:"network"`
	Guest        []guestSection    `json:"customization"`

	// These are refused.
	NameInTemplate string `json:"vm_name_in_template"`
	CopyFrom       string `json:"copy_from_vm_id"`
	Consolidate    bool   `json:"consolidate_disks_on_create"`
	DiskOverrides  []any  `json:"override_template_disk"`
}

type nic struct {
	Type          string `json:"type"`
	Name          string `json:"name"`
	Primary       bool   `json:"is_primary"`
	Mode          string `json:"ip_allocation_mode"`
	IP            string `json:"ip"`
	SecondaryMode string `json:"secondary_ip_allocation_mode"`
	SecondaryIP   string `json:"secondary_ip"`
	MAC           string `json:"mac"`
	Adapter       string `json:"adapter_type"`
	Connected     *bool  `json:"connected"`
}

func orTrue(b *bool) bool { return b == nil || *b }

func (v vm) supported() error {
	const advice = "; let the batch's key be null for this VM, so that the provider makes it"
	for _, argument := range []struct {
		name string
		set  bool
	}{
		{"vm_name_in_template", v.NameInTemplate != ""},
		{"copy_from_vm_id", v.CopyFrom != ""},
		{"consolidate_disks_on_create", v.Consolidate},
		{"override_template_disk", len(v.DiskOverrides) > 0},
	} {
		if argument.set {
			return fmt.Errorf("vcd-vapp-batch does not support %s%s", argument.name, advice)
		}
	}
	if v.TemplateID == "" && v.TemplateName == "" {
		return errors.New("vcd-vapp-batch makes VMs only from a template" + advice)
	}
	return nil
}

// source is the part of the request that makes one VM.
func (r *recomposition) source(ctx context.Context, v vm) (s sourcedItem, err error) {
	if err := v.supported(); err != nil {
		return s, err
	}
	if s.Source.Href, err = r.templateVM(ctx, v); err != nil {
		return s, err
	}
	if v.Storage != "" {
		s.Storage = &reference{}
		if s.Storage.Href, err = r.find(ctx, "orgVdcStorageProfile", "name", v.Storage, "vdcName", r.place.vdc); err != nil {
			return s, err
		}
	}
	if v.Sizing != "" || v.Placement != "" {
		s.Policy = &computePolicy{Placement: r.policy(v.Placement), Sizing: r.policy(v.Sizing)}
	}
	s.Name, s.Description = v.Name, v.Description
	s.Hardware, s.Network, s.Guest, s.Product = v.hardware(), v.network(), v.guest(), v.product()
	return s, nil
}

func (r *recomposition) policy(id string) *reference {
	if id == "" {
		return nil
	}
	return &reference{Href: r.base.Scheme + "://" + r.base.Host + "/cloudapi/2.0.0/vdcComputePolicies/" + id, ID: id}
}

func (v vm) hardware() *hardwareSection {
	// The resource types are CIM's: 3 is a processor, 4 is memory.
	items := slices.DeleteFunc([]hardwareItem{
		{Units: "hertz * 10^6", Name: "Virtual CPUs", Instance: 1, Type: 3, Quantity: v.CPUs, Cores: v.Cores},
		{Units: "byte * 2^20", Name: "Memory", Instance: 2, Type: 4, Quantity: v.Memory},
	}, func(item hardwareItem) bool { return item.Quantity == 0 })
	if len(items) == 0 {
		return nil
	}
	return &hardwareSection{Items: items}
}

// network is never nil: a VM with no network block gets none of the template's.
func (v vm) network() networkSection {
	var section networkSection
	for i, n := range v.Networks {
		if i == 0 || n.Primary {
			section.Primary = &i
		}
		if n.Type == "none" {
			n.Name = "none"
		}
		section.Connections = append(section.Connections, connection{
			Network: n.Name, Index: i, IP: n.IP, SecondaryIP: n.SecondaryIP, Connected: orTrue(n.Connected), MAC: n.MAC,
			Mode: n.Mode, SecondaryMode: n.SecondaryMode, Adapter: strings.ToUpper(n.Adapter),
		})
	}
	return section
}

func (v vm) guest() *guestSection {
	if len(v.Guest) == 0 && v.ComputerName == "" {
		return nil
	}
	var section guestSection
	if len(v.Guest) > 0 {
		section = v.Guest[0]
	}
	if section.Logons > 0 {
		section.AutoLogon = true
	}
	section.ComputerName = v.ComputerName
	return &section
}

func (v vm) product() *productSection {
	if len(v.Properties) == 0 {
		return nil
	}
	var section productSection
	for _, key := range slices.Sorted(maps.Keys(v.Properties)) {
		section.Properties = append(section.Properties, property{Key: key, Type: "string", Value: v.Properties[key], Configurable: true})
	}
	return &section
}
