package remote

import (
	"github.com/flotilla-iac/flotilla/internal/store/session"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

func (*format) MetaKey() string { return tfstate.MetaKey }

func (*format) MetaFor(document, old []byte) (meta []byte, stale bool) {
	now := metaOf(document)
	was, _ := tfstate.DecodeMeta(old) // a damaged one has no lineage
	return now.Put().Value, now.Lineage != "" && now.Lineage != was.Lineage
}

func (*format) Unsaved(record []byte) ([]byte, error) {
	meta, err := tfstate.DecodeMeta(record)
	return []byte(meta.Unsaved), err
}

func (*format) WithUnsaved(record, note []byte) ([]byte, error) {
	meta, err := tfstate.DecodeMeta(record)
	meta.Unsaved = string(note)
	return meta.Put().Value, err
}

func (*format) Exists(document []byte) bool { return metaOf(document).Lineage != "" }

func (*format) Instance(key string, record []byte) *session.Instance {
	o := objectIn(key, record)
	if o == nil {
		return nil
	}
	return &session.Instance{Address: o.Address.String(), ID: o.ID(), ShownID: o.ShownID(), Attributes: o.Attributes, Tainted: o.Tainted}
}

func (*format) Advice() session.Advice {
	return session.Advice{
		Writers:    `"flotilla plan" or "flotilla apply"`,
		KeepMerged: "  flotilla state pull > merged.tfstate\n  flotilla state push -force merged.tfstate",
	}
}
