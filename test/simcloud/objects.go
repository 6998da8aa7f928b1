package simcloud

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Objects returns what exists, sorted by id. Their Attrs must not be changed.
func (c *Cloud) Objects() []Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.objects), func(a, b Object) int { return cmp.Compare(a.ID, b.ID) })
}

// Put makes an object behind the engine's back, and returns its id.
func (c *Cloud) Put(o Object) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	o.Region = cmp.Or(o.Region, "default")
	return c.create(o).ID
}

// Drift sets an attribute behind the engine's back. It is false if id names nothing.
func (c *Cloud) Drift(id, attribute string, value any) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	o, ok := c.objects[id]
	if ok {
		o.Attrs = with(o.Attrs, attribute, value)
		o.Revision++
		c.objects[id] = o
	}
	return ok
}

// Remove deletes an object behind the engine's back. It is false if id names nothing.
func (c *Cloud) Remove(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ok := c.objects[id]
	delete(c.objects, id)
	return ok
}

// with copies, because stored attributes are shared with readers outside the lock.
func with(attrs map[string]any, name string, value any) map[string]any {
	changed := make(map[string]any, len(attrs)+1)
	maps.Copy(changed, attrs)
	changed[name] = value
	return changed
}

// perform does what a request asks, as far as the faults let it.
func (c *Cloud) perform(r Request, call *Call) Response {
	fault := c.takeFault(*call)
	switch fault.Mode {
	case Refuse:
		return Response{Error: fault.Message}
	case CrashBefore:
		return Response{Crash: true}
	case Mangle:
		r.Object.Attrs = with(r.Object.Attrs, "value", "mangled")
	}
	answer := c.effect(r, call)
	switch fault.Mode {
	case FailAfter:
		return Response{Error: fault.Message}
	case Partial:
		answer.Error = fault.Message
	case CrashAfter:
		return Response{Crash: true}
	}
	return answer
}

func (c *Cloud) effect(r Request, call *Call) Response {
	known, exists := c.objects[r.Object.ID]
	switch r.Op {
	case Configure, Open, Renew, Close:
		return Response{}
	case Echo:
		r.Object.ID = r.Object.Name
		return Response{Object: &r.Object}
	case Lookup:
		return c.lookup(r.Object.Name)
	case Create:
		made := c.create(r.Object)
		call.ID, call.Made = made.ID, []string{made.ID}
		return Response{Object: &made}
	case Batch:
		return c.batch(r, call)
	case Read:
		if name, ok := strings.CutPrefix(r.Object.ID, ByName); ok {
			return c.newest(r.Object.Type, name)
		}
		if !exists {
			return Response{}
		}
		return Response{Object: &known}
	case Update:
		if !exists {
			return Response{Error: "no object has the id " + r.Object.ID}
		}
		known.Attrs = withSize(r.Object.Attrs)
		known.Revision++
		c.objects[known.ID] = known
		return Response{Object: &known}
	case Delete:
		delete(c.objects, r.Object.ID)
		return Response{}
	}
	return Response{Error: fmt.Sprintf("unknown operation %q", r.Op)}
}

func (c *Cloud) create(o Object) Object {
	c.named[o.Name]++
	o.ID, o.Revision, o.Attrs = objectID(o.Name, c.named[o.Name]), 1, withSize(o.Attrs)
	c.objects[o.ID] = o
	return o
}

func objectID(name string, nth int) string { return name + "-" + strconv.Itoa(nth) }

func withSize(attrs map[string]any) map[string]any {
	if attrs["size"] != nil {
		return attrs
	}
	return with(attrs, "size", 1.0)
}

func (c *Cloud) lookup(name string) Response {
	for nth := c.named[name]; nth > 0; nth-- {
		if o, ok := c.objects[objectID(name, nth)]; ok {
			return Response{Object: &o}
		}
	}
	return Response{Error: "no object is named " + name}
}

func (c *Cloud) newest(resourceType, name string) Response {
	for nth := c.named[name]; nth > 0; nth-- {
		if o, ok := c.objects[objectID(name, nth)]; ok && o.Type == resourceType {
			return Response{Object: &o}
		}
	}
	return Response{}
}

// batch treats each item as a Create of its own, so that faults can single one out.
func (c *Cloud) batch(r Request, call *Call) Response {
	var answer Response
	for _, item := range r.Items {
		item.Type, item.Parent, item.Region = call.Type, call.Parent, call.Region
		one := Call{Op: Create, Type: item.Type, Name: item.Name, Parent: item.Parent}
		answer.Items = append(answer.Items, c.perform(Request{Op: Create, Object: item}, &one))
		call.Made = append(call.Made, one.Made...)
	}
	return answer
}
