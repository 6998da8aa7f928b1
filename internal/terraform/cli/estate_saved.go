package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/planfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
)

// save writes the plans of all stacks to one file.
func (e *estate) save(name string, errored bool) error {
	data, err := e.planFile(errored)
	if err == nil {
		err = atomicfile.Write(e.Path(name), data, 0o600)
	}
	if err != nil {
		return command.Errorf("Failed to write plan file", "%v", err)
	}
	return nil
}

func (e *estate) planFile(errored bool) (_ []byte, err error) {
	input := e.input
	input.Stacks = nil
	file := planfile.Estate{Input: input.Encode(), Dir: filepath.ToSlash(e.Dir), Reads: e.reads, Found: e.found, Errored: errored}
	for _, m := range e.members {
		s := e.view.stacks[m.Folder]
		if s == nil {
			continue
		}
		report := job.Report{Folder: s.Folder, Status: s.Status, Because: s.Because, Needs: s.Needs, Provisional: s.Provisional}
		saved := planfile.Stack{News: job.News{Report: &report}.Encode(), Looks: m.Looks, After: m.After}
		if s.Plan != nil {
			if saved.File, err = m.stack.planFile(m.Input, s.Plan); err != nil {
				return nil, err
			}
		}
		file.Stacks = append(file.Stacks, saved)
	}
	return file.Encode()
}

// readEstate gives nil for a file that is not the plan of several stacks. What is wrong with it is then for others to say.
func readEstate(env *command.Env, name string) (*planfile.Estate, error) {
	// A pipe can be read only once.
	if info, err := os.Stat(env.Path(name)); err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	data, _ := os.ReadFile(env.Path(name))
	if !planfile.IsEstate(data) {
		return nil, nil
	}
	file, err := planfile.DecodeEstate(data)
	if err != nil {
		return nil, errNotLoaded(name, err)
	}
	return file, nil
}

// load makes members of a saved estate's stacks that have a plan, and returns their files. The view gets the others.
func (e *estate) load(name string, file *planfile.Estate) (map[*member][]byte, error) {
	input, err := job.DecodeEstate(file.Input)
	if err != nil {
		return nil, errNotLoaded(name, err)
	}
	input.Operation = e.input.Operation
	input.Width = e.input.Width
	input.Saved = true
	input.Places = moved(input.Places, file.Dir, filepath.ToSlash(e.Dir))
	input.Outside = moved(input.Outside, file.Dir, filepath.ToSlash(e.Dir))
	e.input = *input
	e.reads = file.Reads
	e.found = file.Found
	files := map[*member][]byte{}
	for _, s := range file.Stacks {
		news, err := job.DecodeNews(s.News)
		if err != nil || news.Report == nil || !fs.ValidPath(news.Report.Folder) {
			return nil, errNotLoaded(name, errors.New("a part of it is damaged"))
		}
		if s.File == nil {
			e.view.stacks[news.Report.Folder] = &standing{Report: news.Report}
			continue
		}
		m := e.add(news.Report.Folder)
		m.Needs = news.Report.Needs
		m.Saved = news.Report
		m.Looks = s.Looks
		m.After = s.After
		files[m] = s.File
	}
	return files, nil
}

// moved adds the places that state files have when a plan is applied in another checkout.
func moved(places map[string]string, from, to string) map[string]string {
	all := maps.Clone(places)
	for place, stack := range places {
		if inside, err := filepath.Rel(from, place); err == nil && filepath.IsAbs(place) {
			all[path.Join(to, filepath.ToSlash(inside))] = stack
		}
	}
	return all
}

func (a *applier) runSaved(ctx context.Context, env *command.Env, name string, file *planfile.Estate) error {
	e := newEstate(env, &a.options, &a.estateOptions, a.name, job.Apply)
	e.view.saved = true
	switch {
	case file.Errored:
		return command.Errorf("Cannot apply incomplete plan", "There was an error when this plan was made, so it cannot be applied.")
	case a.changed != "":
		return command.Errorf("A saved plan cannot be changed", "%s says which stacks it is for. Leave out -changed, or make the plan again.", name)
	}
	given, err := givenInputs(env, a.vars)
	if err != nil {
		return err
	}
	files, err := e.load(name, file)
	if err != nil {
		return err
	}
	err = e.each(func(m *member) (err error) {
		own := a.planOptions
		own.options = *memberOptions(&a.options, given)
		if m.folder, m.Input, err = own.resume(ctx, m.env, name, files[m]); err != nil {
			return err
		}
		m.Saved.Plan = m.Input.SavedPlan
		m.Input.SavedPlan = nil
		return nil
	})
	if err != nil {
		return err
	}
	return e.apply(ctx, &a.options, true)
}

// showEstate shows a saved plan of several stacks. Its JSON has each one's plan in OpenTofu's form.
func (s *shower) showEstate(ctx context.Context, env *command.Env, name string, file *planfile.Estate) error {
	o := s.options
	o.json = false
	o.concise = true
	e := newEstate(env, &o, new(estateOptions), "show", job.Plan)
	files, err := e.load(name, file)
	if err != nil {
		return err
	}
	given, err := givenInputs(env, s.vars)
	if err != nil {
		return err
	}
	documents := map[string]json.RawMessage{}
	for _, m := range e.members {
		data, err := decryptToShow(ctx, m.env, memberOptions(&s.options, given), "The plan of "+m.Folder, files[m])
		if err != nil {
			return err
		}
		saved, err := decodePlan(data)
		if err != nil {
			return errNotLoaded(name, err)
		}
		m.Saved.Plan = saved.Plan
		if err := e.view.take(m.Saved); err != nil {
			return err
		}
		if s.json {
			if documents[m.Folder], err = saved.document(); err != nil {
				return err
			}
		}
	}
	if !s.json {
		return e.view.review()
	}

	type stack struct {
		Status  job.Status      `json:"status"`
		Because string          `json:"because,omitempty"`
		Needs   []string        `json:"needs,omitempty"`
		Plan    json.RawMessage `json:"plan,omitempty"`
	}
	all := map[string]stack{}
	for folder, s := range e.view.stacks {
		all[folder] = stack{s.Status, s.Because, s.Needs, documents[folder]}
	}
	document, err := json.Marshal(map[string]any{"format_version": "1.0", "errored": file.Errored, "stacks": all})
	if err != nil {
		return err
	}
	return printJSON(env, document)
}
