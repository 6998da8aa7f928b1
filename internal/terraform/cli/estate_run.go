package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"path/filepath"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/cli/planfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/plan"
)

// choose opens the estate, and leaves in it the stacks that the flags ask for.
func (e *estate) choose(ctx context.Context, o *options, eo *estateOptions) error {
	if err := e.open(o); err != nil {
		return err
	}
	if err := e.order(ctx); err != nil {
		return err
	}
	if eo.changed != "" {
		if err := e.narrow(ctx, eo.changed); err != nil {
			return err
		}
	}
	return e.showProblems()
}

// prepare is like planOptions.open.
func (e *estate) prepare(ctx context.Context, o *planOptions, eo *estateOptions, full bool) error {
	asked, err := o.request(e.Env, e.input.Operation)
	if err != nil {
		return err
	}
	if asked.Mode == plan.Destroy && eo.changed != "" {
		return command.Errorf("Invalid combination of arguments", "-changed takes in every stack that it is in doubt about, and so cannot choose what to destroy.")
	}
	asked.Full = full
	e.input.Mode = asked.Mode
	if err := e.choose(ctx, &o.options, eo); err != nil {
		return err
	}
	return e.each(func(m *member) error {
		m.Input = new(*asked)
		return m.folder.prepare(ctx, m.Input)
	})
}

// request names every stack that the run reads or changes.
func (e *estate) request(parallelism int) engine.Request {
	slices.Sort(e.reads)
	request := engine.Request{
		Language: job.EstateLanguage, Stack: e.title(), Command: e.command, Parallelism: parallelism,
		Changes: e.input.Operation == job.Apply, Reads: slices.Compact(e.reads), Mirror: e.mirror(),
		Nested: slices.DeleteFunc(slices.Clone(e.found), func(folder string) bool { return folder == "." }),
	}
	for _, m := range e.members {
		source := m.folder.policy.Source
		m.Policy = sha256.Sum256(source)
		e.input.Stacks = append(e.input.Stacks, m.Stack)
		request.Parts = append(request.Parts, engine.Part{Folder: m.Folder, Stack: m.name, Needs: e.needsInRun(m), Policy: source, Mirrored: m.mirror != nil})
		for _, name := range m.Input.SecretFiles() {
			request.EphemeralFiles = append(request.EphemeralFiles, filepath.Clean(m.env.Path(name)))
		}
	}
	request.Input = e.input.Encode()
	request.Ephemeral = e.input.Ephemeral()
	return request
}

// needsInRun lists, once each, the members that one needs.
func (e *estate) needsInRun(m *member) []string {
	needs := slices.Compact(slices.Sorted(slices.Values(m.Needs)))
	return slices.DeleteFunc(needs, func(folder string) bool {
		_, inRun := slices.BinarySearchFunc(e.members, folder, func(other *member, folder string) int { return cmp.Compare(other.Folder, folder) })
		return !inRun
	})
}

// run follows the run.
func (e *estate) run(ctx context.Context, client engine.Client, request engine.Request) error {
	_, err := e.Run(ctx, client, request, e.view.observe(len(e.members), e.input.Operation, e.input.Mode))
	if e.view.err != nil && errors.Is(err, command.ErrShown) {
		return e.view.err
	}
	return errors.Join(err, e.view.err)
}

func (p *planner) runAll(ctx context.Context, env *command.Env) error {
	e := newEstate(env, &p.options, &p.estateOptions, "plan", job.Plan)
	e.view.keep = p.out != ""
	if err := e.prepare(ctx, &p.planOptions, &p.estateOptions, p.out != ""); err != nil {
		return err
	}
	err := e.withStacks(ctx, p.lockTimeout, func(client engine.Client) (err error) {
		if len(e.members) > 0 {
			err = e.run(ctx, client, e.request(p.parallelism))
		}
		// One that failed is saved too, in place of an earlier one that could be applied by mistake.
		if p.out != "" {
			if err := e.save(p.out, err != nil); err != nil {
				return err
			}
		}
		return err
	})
	if err != nil || !e.view.hasChanges() {
		return err
	}
	p.advise(env)
	if p.detailed {
		return exitChanges
	}
	return nil
}

// runEstate does the work if -all or the saved plan is for several stacks, and reports whether the command is over.
func (a *applier) runEstate(ctx context.Context, env *command.Env, args []string) (over bool, err error) {
	var saved *planfile.Estate
	if len(args) > 0 && a.name != destroyName {
		if saved, err = readEstate(env, args[0]); err != nil {
			return true, err
		}
	}
	a.all = a.all || saved != nil
	switch err := a.checkEstate(env); {
	case err != nil || !a.all:
		return err != nil, err
	case saved != nil:
		return true, a.runSaved(ctx, env, args[0], saved)
	case len(args) > 0:
		return true, command.Errorf("Invalid combination of arguments", "With -all, only \"apply\" takes a file, and only one that \"plan -all -out\" has saved.")
	}
	return true, a.runAll(ctx, env)
}

func (a *applier) runAll(ctx context.Context, env *command.Env) error {
	e := newEstate(env, &a.options, &a.estateOptions, a.name, job.Apply)
	if a.json && !a.autoApprove {
		return errNobodyToAsk
	}
	if err := e.prepare(ctx, &a.planOptions, &a.estateOptions, false); err != nil {
		return err
	}
	return e.apply(ctx, &a.options, a.autoApprove)
}

func (e *estate) apply(ctx context.Context, o *options, approved bool) error {
	if len(e.members) == 0 {
		return e.view.applied(e.command, nil)
	}
	err := e.withStacks(ctx, o.lockTimeout, func(client engine.Client) error {
		err := e.each(func(m *member) error {
			if m.stack.home == nil {
				return nil
			}
			return m.follow(ctx)
		})
		if err == nil {
			request := e.request(o.parallelism)
			request.Approved = approved
			err = e.run(ctx, client, request)
		}
		return cmp.Or(err, e.each(func(m *member) error { return e.conclude(context.WithoutCancel(ctx), m) }))
	})
	return e.view.applied(e.command, err)
}

// conclude gives a stack that has been applied a state, even if it is empty.
func (e *estate) conclude(ctx context.Context, m *member) error {
	if m.rest == nil {
		return nil
	}
	m.rest()
	if e.view.status(m.Folder) != job.Applied {
		return nil
	}
	return m.stack.home.Ensure(ctx)
}

func validateAll(ctx context.Context, env *command.Env, o *validateOptions, eo *estateOptions) error {
	e := newEstate(env, &o.options, eo, "validate", job.Validate)
	if err := e.choose(ctx, &o.options, eo); err != nil || len(e.members) == 0 {
		return err
	}
	err := e.each(func(m *member) error {
		m.Input = &job.Input{Operation: job.Validate}
		m.name = backend.ShortAddress(engine.NoStack + " " + m.Folder)
		// No stack's validity depends on another's.
		m.Needs = nil
		m.problems = append(m.folder.complete(m.Input), m.folder.inputs.Check()...)
		if !o.noTests {
			_, diags := m.folder.testValidations(o.testDir, *m.Input)
			m.problems = append(m.problems, diags...)
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = env.WithClient(ctx, func(client engine.Client) error { return e.run(ctx, client, e.request(0)) })
	if err == nil && !o.json {
		env.UI.Printf(success(env, "Success!")+" The configuration of %s is valid.\n", command.Count(len(e.members), "stack"))
	}
	return err
}

// EstateLanguage has no commands of its own. It is there to follow the runs of -all.
func EstateLanguage() command.Language {
	return command.Language{Name: job.EstateLanguage, Attach: attachAll}
}

func attachAll(ctx context.Context, env *command.Env, client engine.Client, run string) error {
	v := newEstateView(env, new(options))
	view := v.observe(0, job.Apply, plan.Normal)
	view.Approve = nil
	_, err := env.Attach(ctx, client, run, view)
	if len(v.having(job.Applied)) == 0 {
		return errors.Join(err, v.err)
	}
	return v.applied(applyName, err)
}
