package simcloud

// EnvURL is the variable from which providers take the cloud's address when
// their block names no endpoint.
const EnvURL = "SIMCLOUD_URL"

// URLFile, in the configuration's folder, stands in for EnvURL, so that stacks on
// one fleet can each have a cloud of their own.
const URLFile = "simcloud.url"

// EnvAccountRequired gives the provider simsdk the argument account, which is
// required unless EnvAccount is set. So its schema follows its environment.
const (
	EnvAccountRequired = "SIMSDK_ACCOUNT_REQUIRED"
	EnvAccount         = "SIMSDK_ACCOUNT"
)

// ByName, followed by a name, is an import id for the newest object of a type with that name.
const ByName = "name="

// Op is the kind of a call.
type Op string

// The kinds of call.
const (
	Configure Op = "configure" // a provider process was configured
	Create    Op = "create"
	Read      Op = "read" // by id or ByName: a refresh, an import or a look
	Update    Op = "update"
	Delete    Op = "delete"
	Batch     Op = "batch"  // many creates under one parent
	Lookup    Op = "lookup" // a data source that finds an object by name
	Echo      Op = "echo"   // a data source that needs no object
	Open      Op = "open"   // an ephemeral resource
	Renew     Op = "renew"
	Close     Op = "close"
)

// Changes reports whether calls of this kind change the cloud.
func (o Op) Changes() bool { return o == Create || o == Update || o == Delete || o == Batch }

// Object is one thing in the cloud.
type Object struct {
	ID string `json:"id,omitempty"`
	// Type is the resource type, such as "sim_thing".
	Type   string `json:"type,omitempty"`
	Name   string `json:"name,omitempty"`
	Parent string `json:"parent,omitempty"`
	Region string `json:"region,omitempty"`
	// Revision is 1 when the object is made, and grows with each update or drift.
	Revision int `json:"revision,omitempty"`
	// Attrs holds the other arguments, as decoded JSON.
	Attrs map[string]any `json:"attrs,omitempty"`
}

// Request is the body of POST /call.
type Request struct {
	Op     Op     `json:"op"`
	Object Object `json:"object"`
	// Items are the objects of a Batch, whose Object gives their type and parent.
	Items []Object `json:"items,omitempty"`
	// Private is the private data that the engine handed to the provider.
	Private string `json:"private,omitempty"`
	PID     int    `json:"pid"`
	PPID    int    `json:"ppid"`
}

// Response answers a Request. Object is nil if there is none to tell of; it may
// come together with an Error.
type Response struct {
	Object *Object `json:"object,omitempty"`
	Error  string  `json:"error,omitempty"`
	// Crash tells the caller to die without answering its own caller.
	Crash bool `json:"crash,omitempty"`
	// Throttled says that the quota had no room, and that nothing was done.
	Throttled bool `json:"throttled,omitempty"`
	// Items answers the items of a Batch, in order.
	Items []Response `json:"items,omitempty"`
}

// Split makes an Object of a resource's arguments, leaving out the null ones and
// those that the cloud computes.
func Split(resourceType string, values map[string]any) Object {
	o := Object{Type: resourceType, Attrs: map[string]any{}}
	for name, value := range values {
		text, _ := value.(string)
		switch name {
		case "id":
			o.ID = text
		case "name":
			o.Name = text
		case "parent":
			o.Parent = text
		case "region", "revision", "output", "token":
		default:
			if value != nil {
				o.Attrs[name] = value
			}
		}
	}
	return o
}

// Values undoes Split, and adds what the cloud computes.
func (o Object) Values() map[string]any {
	values := map[string]any{
		"id": o.ID, "name": o.Name, "region": o.Region, "revision": o.Revision,
		"output": o.Attrs["value"], "token": "token-of-" + o.ID,
	}
	if o.Parent != "" {
		values["parent"] = o.Parent
	}
	for name, value := range o.Attrs {
		values[name] = value
	}
	return values
}
