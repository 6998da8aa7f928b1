package schema

import (
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Builtin returns the schema of the provider that needs no plugin.
func Builtin() *Provider {
	anything := cty.DynamicPseudoType
	function := func(name string, takes, gives cty.Type) *Function {
		return &Function{Parameters: []Parameter{{Name: name, Type: takes}}, Return: gives}
	}
	return &Provider{
		Config: &Block{},
		Resources: map[string]*Resource{"terraform_data": {Block: &Block{Attributes: map[string]*Attribute{
			"id":               {Type: cty.String, Computed: true},
			"input":            {Type: anything, Optional: true},
			"output":           {Type: anything, Computed: true},
			"triggers_replace": {Type: anything, Optional: true},
		}}}},
		DataSources: map[string]*Resource{"terraform_remote_state": {Block: &Block{Attributes: map[string]*Attribute{
			"backend":   {Type: cty.String, Required: true},
			"config":    {Type: anything, Optional: true},
			"defaults":  {Type: anything, Optional: true},
			"outputs":   {Type: anything, Computed: true},
			"workspace": {Type: cty.String, Optional: true},
		}}}},
		Functions: map[string]*Function{
			"decode_tfvars": function("content", cty.String, anything),
			"encode_expr":   function("expr", anything, cty.String),
			"encode_tfvars": function("input", anything, cty.String),
		},
	}
}

// LocalExec is the schema of the local-exec provisioner.
var LocalExec = &Block{Attributes: map[string]*Attribute{
	"command":     {Type: cty.String, Required: true},
	"interpreter": {Type: cty.List(cty.String), Optional: true},
	"working_dir": {Type: cty.String, Optional: true},
	"environment": {Type: cty.Map(cty.String), Optional: true},
	"quiet":       {Type: cty.Bool, Optional: true},
}}

// Provisioners holds the schema of each provisioner.
var Provisioners = map[string]*Block{
	"local-exec": LocalExec,
	"remote-exec": {Attributes: map[string]*Attribute{
		"inline":  {Type: cty.List(cty.String), Optional: true},
		"script":  {Type: cty.String, Optional: true},
		"scripts": {Type: cty.List(cty.String), Optional: true},
	}},
	"file": {Attributes: map[string]*Attribute{
		"source":      {Type: cty.String, Optional: true},
		"content":     {Type: cty.String, Optional: true},
		"destination": {Type: cty.String, Required: true},
	}},
}

// Connection is the schema of a connection block. Its numbers and switches convert to strings.
var Connection = func() *Block {
	b := &Block{Attributes: map[string]*Attribute{}}
	for name := range strings.FieldsSeq(`type user password host port timeout script_path private_key certificate
		host_key agent agent_identity target_platform proxy_scheme proxy_host proxy_port proxy_user_name
		proxy_user_password bastion_host bastion_host_key bastion_port bastion_user bastion_password
		bastion_private_key bastion_certificate https insecure cacert use_ntlm`) {
		b.Attributes[name] = &Attribute{Type: cty.String, Optional: true}
	}
	return b
}()
