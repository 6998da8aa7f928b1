//go:build realtools

package security

import (
	"net/http"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/test/browser"
)

func TestApprovalInChromium(t *testing.T) {
	f, _, _ := startProtected(t)
	ann := f.stack("db-prod", `
variable "size" { default = 1 }
resource "terraform_data" "db" { triggers_replace = sensitive("`+teamSecret+`-${var.size}") }`)
	b := browser.Start(t)
	pageOf := func(user string) *browser.UI {
		ui := browser.Serve(t, f.as(user, ann)).Withholds(teamSecret)
		b.Open(ui.Link())
		b.Sees(user + " at ")
		return ui
	}
	refused := func(ui *browser.UI, method, path string) {
		t.Helper()
		if status, body := ui.Ask(method, path); status != http.StatusForbidden {
			t.Errorf("%s gives %d: %s", path, status, body)
		}
	}
	submitted, run := submit(ann, "apply", "-auto-approve")

	own := pageOf("ann")
	b.Open(own.URL + "/#/runs/" + run)
	b.Sees("You submitted it, so you cannot approve it", "terraform_data.db will be created")
	b.Lacks("Approve…")
	refused(own, http.MethodPost, "/api/runs/"+run+"/approve?round=0")

	stranger := pageOf("sue")
	b.Sees("No stacks")
	b.Open(stranger.URL + "/#/runs/" + run)
	b.Sees("You may not see this run")
	b.Inspect("refused")
	for _, path := range []string{"/api/runs/" + run + "/plan?number=1", "/api/runs/" + run + "/log?from=0", "/api/runs/" + run + "/trace"} {
		refused(stranger, http.MethodGet, path)
	}
	refused(stranger, http.MethodPost, "/api/runs/"+run+"/cancel")

	second := pageOf("bob")
	b.Click("Runs")
	b.Sees("Waits for approval by a second person of team network")
	b.Click("apply db-prod")
	b.Sees("This plan waits for approval", "(sensitive value)")
	b.Inspect("review")
	if status, body := second.Ask(http.MethodPost, "/api/runs/"+run+"/approve?round=1"); status == http.StatusOK {
		t.Errorf("a plan that was not shown is approved: %s", body)
	}
	b.Click("Approve…")
	b.Sees("Approve apply db-prod? 1 to add")
	b.Inspect("approve")
	b.Click("Approve")
	submitted.Wait().OK().Says("1 added")
	b.Sees("apply db-prod succeeded")
	b.Click("Stacks")
	b.Sees("db-prod ann 1")
	refused(stranger, http.MethodGet, "/api/contents?name=db-prod")

	// An edit of the state is reviewed too.
	submitted, run = submit(ann, "state", "rm", "terraform_data.db")
	b.Open(second.URL + "/#/runs/" + run)
	b.Sees("remove object/terraform_data.db")
	b.Click("Reject…")
	b.Click("Reject")
	submitted.Wait().Exits(1).Says("bob has rejected it")
	b.Sees("The plan was rejected")
	b.Inspect("rejected")

	trail := f.trail(f.as("admin", ann).Flotilla("audit", "-json"))
	f.audited(trail, "bob", journal.AuditApproved)
	f.audited(trail, "bob", journal.AuditRejected)
}
