package vcd

import "encoding/xml"

// The body of a recomposeVApp request. Cloud Director checks it against a schema,
// so the order of the fields matters. encoding/xml cannot write prefixes for
// namespaces, so they are part of the names.

type recomposeParams struct {
	XMLName xml.Name      `xml:"http://www.vmware.com/vcloud/v1.5 RecomposeVAppParams"`
	OVF     string        `xml:"xmlns:ovf,attr"`
	RASD    string        `xml:"xmlns:rasd,attr"`
	VMW     string        `xml:"xmlns:vmw,attr"`
	Name    string        `xml:"name,attr"`
	Items   []sourcedItem `xml:"SourcedItem"`
	EULAs   bool          `xml:"AllEULAsAccepted"`
}

func newParams(vApp string) recomposeParams {
	return recomposeParams{
		OVF:  "http://schemas.dmtf.org/ovf/envelope/1",
		RASD: "http://schemas.dmtf.org/wbem/wscim/1/cim-schema/2/CIM_ResourceAllocationSettingData",
		VMW:  "http://www.vmware.com/schema/ovf",
		Name: vApp, EULAs: true,
	}
}

type reference struct {
	Href string `xml:"href,attr"`
	ID   string `xml:"id,attr,omitempty"`
}

type sourcedItem struct {
	Source      reference        `xml:"Source"`
	Name        string           `xml:"VmGeneralParams>Name"`
	Description string           `xml:"VmGeneralParams>Description,omitempty"`
	Hardware    *hardwareSection `xml:"InstantiationParams>ovf:VirtualHardwareSection"`
	Network     networkSection   `xml:"InstantiationParams>NetworkConnectionSection"`
	Guest       *guestSection    `xml:"InstantiationParams>GuestCustomizationSection"`
	Product     *productSection  `xml:"InstantiationParams>ovf:ProductSection"`
	Storage     *reference       `xml:"StorageProfile"`
	Policy      *computePolicy   `xml:"ComputePolicy"`
}

type computePolicy struct {
	Placement *reference `xml:"VmPlacementPolicy"`
	Sizing    *reference `xml:"VmSizingPolicy"`
}

type hardwareSection struct {
	Info  string         `xml:"ovf:Info"`
	Items []hardwareItem `xml:"ovf:Item"`
}

type hardwareItem struct {
	Units    string `xml:"rasd:AllocationUnits"`
	Name     string `xml:"rasd:ElementName"`
	Instance int    `xml:"rasd:InstanceID"`
	Type     int    `xml:"rasd:ResourceType"`
	Quantity int    `xml:"rasd:VirtualQuantity"`
	Cores    int    `xml:"vmw:CoresPerSocket,omitempty"`
}

type networkSection struct {
	Info        string       `xml:"ovf:Info"`
	Primary     *int         `xml:"PrimaryNetworkConnectionIndex"`
	Connections []connection `xml:"NetworkConnection"`
}

type connection struct {
	Network       string `xml:"network,attr"`
	Index         int    `xml:"NetworkConnectionIndex"`
	IP            string `xml:"IpAddress,omitempty"`
	SecondaryIP   string `xml:"SecondaryIpAddress,omitempty"`
	Connected     bool   `xml:"IsConnected"`
	MAC           string `xml:"MACAddress,omitempty"`
	Mode          string `xml:"IpAddressAllocationMode"`
	SecondaryMode string `xml:"SecondaryIpAddressAllocationMode,omitempty"`
	Adapter       string `xml:"NetworkAdapterType,omitempty"`
}

// guestSection is also read from the resource's customization block.
type guestSection struct {
	Info           string `xml:"ovf:Info" json:"-"`
	Enabled        *bool  `xml:"Enabled" json:"enabled"`
	ChangeSID      *bool  `xml:"ChangeSid" json:"change_sid"`
	JoinDomain     *bool  `xml:"JoinDomainEnabled" json:"join_domain"`
	OrgDomain      *bool  `xml:"UseOrgSettings" json:"join_org_domain"`
	Domain         string `xml:"DomainName,omitempty" json:"join_domain_name"`
	DomainUser     string `xml:"DomainUserName,omitempty" json:"join_domain_user"`
	DomainPassword string `xml:"DomainUserPassword,omitempty" json:"join_domain_password"`
	DomainUnit     string `xml:"MachineObjectOU,omitempty" json:"join_domain_account_ou"`
	AllowPassword  *bool  `xml:"AdminPasswordEnabled" json:"allow_local_admin_password"`
	AutoPassword   *bool  `xml:"AdminPasswordAuto" json:"auto_generate_password"`
	Password       string `xml:"AdminPassword,omitempty" json:"admin_password"`
	AutoLogon      bool   `xml:"AdminAutoLogonEnabled,omitempty" json:"-"`
	Logons         int    `xml:"AdminAutoLogonCount,omitempty" json:"number_of_auto_logons"`
	ResetPassword  *bool  `xml:"ResetPasswordRequired" json:"must_change_password_on_first_login"`
	Script         string `xml:"CustomizationScript,omitempty" json:"initscript"`
	ComputerName   string `xml:"ComputerName,omitempty" json:"-"`
}

type productSection struct {
	Info       string     `xml:"ovf:Info"`
	Properties []property `xml:"ovf:Property"`
}

type property struct {
	Key          string `xml:"ovf:key,attr"`
	Type         string `xml:"ovf:type,attr"`
	Value        string `xml:"ovf:value,attr"`
	Configurable bool   `xml:"ovf:userConfigurable,attr"`
}
