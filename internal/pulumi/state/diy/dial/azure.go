package dial

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/diy"
	"github.com/flotilla-iac/flotilla/internal/store/bucket/azurebucket"
)

func openAzure(_ context.Context, name string, q *query, env Env) (diy.Place, error) {
	client, err := azureClient(name, q, env)
	if err != nil {
		return diy.Place{}, err
	}
	return diy.Place{Bucket: &azurebucket.Container{Client: client}}, nil
}

// azureClient chooses in Pulumi's order among the ways of signing in.
func azureClient(name string, q *query, env Env) (*container.Client, error) {
	account := cmp.Or(q.text("storage_account"), env.Getenv("AZURE_STORAGE_ACCOUNT"))
	address := azureService(account, q, env) + "/" + name
	if err := q.check(); err != nil {
		return nil, err
	}
	options := &container.ClientOptions{}
	options.Transport = &http.Client{Transport: transport()}
	key := env.Getenv("AZURE_STORAGE_KEY")
	token := strings.TrimPrefix(env.Getenv("AZURE_STORAGE_SAS_TOKEN"), "?")
	connection := cmp.Or(env.Getenv("AZURE_STORAGE_CONNECTION_STRING"), env.Getenv("AZURE_STORAGEBLOB_CONNECTIONSTRING"))
	switch {
	case account != "" && key != "":
		shared, err := container.NewSharedKeyCredential(account, key)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_KEY must be in base64")
		}
		return container.NewClientWithSharedKeyCredential(address, shared, options)
	case account != "" && token != "":
		return container.NewClientWithNoCredential(address+"?"+token, options)
	case connection != "":
		return container.NewClientFromConnectionString(connection, name, options)
	case account == "":
		return nil, errors.New("no storage account is named; set AZURE_STORAGE_ACCOUNT, or add ?storage_account= to the URL")
	}
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, err
	}
	return container.NewClient(address, credential, options)
}

func azureService(account string, q *query, env Env) string {
	on := func(name, variable string) bool {
		if !q.values.Has(name) {
			q.values.Set(name, env.Getenv(variable))
		}
		return q.on(name)
	}
	protocol := cmp.Or(q.text("protocol"), env.Getenv("AZURE_STORAGE_PROTOCOL"), "https")
	domain := cmp.Or(q.text("domain"), env.Getenv("AZURE_STORAGE_DOMAIN"), "blob.core.windows.net")
	emulated := on("localemu", "AZURE_STORAGE_IS_LOCAL_EMULATOR")
	behindCDN := on("cdn", "AZURE_STORAGE_IS_CDN")
	switch {
	case emulated, strings.HasPrefix(domain, "127.0.0.1"), strings.HasPrefix(domain, "localhost"):
		return protocol + "://" + domain + "/" + account
	case behindCDN:
		return protocol + "://" + domain
	}
	return protocol + "://" + account + "." + domain
}
