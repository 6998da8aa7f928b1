package vcd

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"
)

// entity is a vApp, a template or a VM.
type entity struct {
	Href string `xml:"href,attr"`
	Name string `xml:"name,attr"`
	// Status is -1 if the entity could not be made, and 0 while it is unresolved.
	Status int      `xml:"status,attr"`
	VMs    []entity `xml:"Children>Vm"`
}

func (e entity) vm(name string) (entity, bool) {
	i := slices.IndexFunc(e.VMs, func(v entity) bool { return v.Name == name })
	if i < 0 {
		return entity{}, false
	}
	return e.VMs[i], true
}

// recomposition adds VMs to one vApp.
type recomposition struct {
	*client
	place place
	log   io.Writer
	// found remembers the hrefs that have been looked up.
	found map[string]string
}

// run returns an error only if nothing was made.
func (r *recomposition) run(ctx context.Context, items []*item) error {
	if r.place.org == "" || r.place.vdc == "" {
		return errors.New("org and vdc must be set, on the resource or on the provider")
	}
	if err := r.enter(ctx); err != nil {
		return err
	}
	href, err := r.find(ctx, "vApp", "name", r.place.vApp, "vdcName", r.place.vdc)
	if err != nil {
		return err
	}
	var vApp entity
	if err := r.get(ctx, href, &vApp); err != nil {
		return err
	}
	params, items := r.prepare(ctx, vApp, items)
	if len(items) == 0 {
		return nil
	}
	body, err := xml.Marshal(params)
	if err != nil {
		return err
	}

	t, err := r.start(ctx, href+"/action/recomposeVApp", "application/vnd.vmware.vcloud.recomposeVAppParams+xml", body)
	if refused(err) {
		return err
	}
	var failure string
	if err == nil {
		failure, err = r.follow(ctx, t)
	}
	var after entity
	if err == nil {
		err = r.get(ctx, href, &after)
	}
	if err != nil {
		r.logf("it is not known what became of the VMs for the vApp %q: %v", r.place.vApp, err)
		return nil
	}
	r.settle(ctx, after, items, failure)
	return nil
}

func (r *recomposition) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(r.log, format+"\n", args...)
}

// prepare refuses the items that cannot be made, and returns the request for the rest.
func (r *recomposition) prepare(ctx context.Context, vApp entity, items []*item) (recomposeParams, []*item) {
	params := newParams(vApp.Name)
	var accepted []*item
	for _, it := range items {
		var source sourcedItem
		_, err := r.place.importID(it.Values.Name, r.Separator)
		if _, taken := vApp.vm(it.Values.Name); taken {
			// Its id would hand somebody else's VM to this stack.
			err = fmt.Errorf("the vApp %q already has a VM called %q", r.place.vApp, it.Values.Name)
		}
		if err == nil {
			source, err = r.source(ctx, it.Values)
		}
		if err != nil {
			it.refusal = err.Error()
			continue
		}
		vApp.VMs = append(vApp.VMs, entity{Name: it.Values.Name})
		params.Items = append(params.Items, source)
		params.EULAs = params.EULAs && orTrue(it.Values.AcceptEULAs)
		accepted = append(accepted, it)
	}
	return params, accepted
}

// settle answers for each item from the vApp as the task left it. It also powers
// the VMs on, which the provider does not do for one that it has imported.
func (r *recomposition) settle(ctx context.Context, vApp entity, items []*item, failure string) {
	starting := map[*item]task{}
	stillOff := func(it *item, why any) {
		r.logf("%s was made, with the id %s, but could not be powered on: %v", it.Address, it.id, why)
		it.id = ""
	}
	for _, it := range items {
		vm, exists := vApp.vm(it.Values.Name)
		switch {
		case !exists && failure != "":
			it.refusal = failure
			continue
		case !exists || vm.Status <= 0:
			r.logf("%s is missing from the vApp %q or is not whole. %s", it.Address, r.place.vApp, failure)
			continue
		}
		it.id, _ = r.place.importID(vm.Name, r.Separator) // prepare has checked it.
		if !orTrue(it.Values.PowerOn) {
			continue
		}
		if t, err := r.start(ctx, vm.Href+"/power/action/powerOn", "", nil); err != nil {
			stillOff(it, err)
		} else {
			starting[it] = t
		}
	}
	for it, t := range starting {
		if failure, err := r.follow(ctx, t); err != nil {
			stillOff(it, err)
		} else if failure != "" {
			stillOff(it, failure)
		}
	}
}

// enter makes a system administrator act within the vApp's organisation.
func (r *recomposition) enter(ctx context.Context) error {
	if !r.system() {
		if !strings.EqualFold(r.place.org, r.SysOrg) {
			return fmt.Errorf("a user of the organisation %q cannot make VMs in %q", r.SysOrg, r.place.org)
		}
		return nil
	}
	r.tenant = ""
	href, err := r.find(ctx, "organization", "name", r.place.org)
	r.tenant = path.Base(href)
	return err
}

// find asks the query service for the one entity of a kind whose fields, given as
// names and values in turn, match.
func (r *recomposition) find(ctx context.Context, kind string, fields ...string) (string, error) {
	var terms []string
	for field := range slices.Chunk(fields, 2) {
		terms = append(terms, field[0]+"=="+strings.ReplaceAll(url.QueryEscape(field[1]), "+", "%20"))
	}
	query := "/api/query?type=" + kind + "&format=references&pageSize=128&filterEncoded=true&filter=" + strings.Join(terms, ";")
	if href := r.found[query]; href != "" {
		return href, nil
	}
	var result struct {
		Entries []entity `xml:",any"`
	}
	if err := r.get(ctx, query, &result); err != nil {
		return "", fmt.Errorf("looking for the %s %q: %w", kind, fields[1], err)
	}
	// Links come among the references, and a filter ignores case and knows wildcards.
	matches := slices.DeleteFunc(result.Entries, func(e entity) bool { return e.Name != fields[1] })
	if len(matches) != 1 {
		return "", fmt.Errorf("expected one %s with %s, and found %d", kind, strings.Join(fields, " "), len(matches))
	}
	r.found[query] = matches[0].Href
	return matches[0].Href, nil
}

// templateVM finds the VM that a new one is copied from.
func (r *recomposition) templateVM(ctx context.Context, v vm) (href string, err error) {
	id := v.TemplateID[strings.LastIndex(v.TemplateID, ":")+1:]
	href = "/api/vAppTemplate/vappTemplate-" + url.PathEscape(id)
	if id == "" {
		if href, err = r.find(ctx, "vAppTemplate", "name", v.TemplateName, "catalogName", v.CatalogName); err != nil {
			return "", err
		}
	}
	if r.found[href] == "" {
		var template entity
		if err := r.get(ctx, href, &template); err != nil {
			return "", fmt.Errorf("reading the template: %w", err)
		}
		if len(template.VMs) == 0 {
			return "", fmt.Errorf("the template %q has no VM", template.Name)
		}
		r.found[href] = template.VMs[0].Href
	}
	return r.found[href], nil
}
