package lifecycle

import "github.com/flotilla-iac/flotilla/internal/terraform/config/schema"

// configured is a configuration that a provider was given.
type configured struct {
	block *schema.Block
	value schema.Value
}

// secrets takes in all that may be ephemeral, which is marked or write-only.
func (c configured) secrets() []string {
	if c.block == nil {
		return nil
	}
	value, err := c.value.Decode(c.block.ImpliedType())
	if err != nil {
		return nil
	}
	return c.block.Secrets(value)
}

// with notes the configuration that a step is about, so that its errors do not quote its secrets.
func (r *resource) with(config schema.Value) *resource {
	r.subject = configured{r.schema.Block, config}
	return r
}

func (t *task) redact() {
	if len(t.result.Diags) > 0 {
		t.result.Diags = schema.Redact(t.result.Diags, append(t.settings.secrets(), t.subject.secrets()...))
	}
}
