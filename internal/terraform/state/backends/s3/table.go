package s3

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/store/bucket/s3bucket"
)

const hashKey = "LockID"

// table makes the requests to DynamoDB.
type table struct {
	*account
	client *dynamodb.Client
	name   string
}

// item is the string attributes of an item.
type item map[string]string

// condition says that an attribute has a value or, without one, is absent. The zero condition always holds.
type condition struct{ attribute, value string }

func (c condition) expression() (*string, map[string]types.AttributeValue) {
	switch {
	case c.attribute == "":
		return nil, nil
	case c.value == "":
		return new("attribute_not_exists(" + c.attribute + ")"), nil
	}
	return new(c.attribute + " = :value"), item{":value": c.value}.encode()
}

func (i item) encode() map[string]types.AttributeValue {
	encoded := map[string]types.AttributeValue{}
	for name, value := range i {
		if value != "" {
			encoded[name] = &types.AttributeValueMemberS{Value: value}
		}
	}
	return encoded
}

// get gives an empty item if there is none.
func (t *table) get(ctx context.Context, id string) (item, error) {
	output, err := t.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &t.name, Key: item{hashKey: id}.encode(), ConsistentRead: new(true)})
	if err != nil {
		return nil, t.result(err)
	}
	found := item{}
	for name, value := range output.Item {
		if text, ok := value.(*types.AttributeValueMemberS); ok {
			found[name] = text.Value
		}
	}
	return found, nil
}

func (t *table) put(ctx context.Context, i item, on condition) error {
	input := &dynamodb.PutItemInput{TableName: &t.name, Item: i.encode()}
	input.ConditionExpression, input.ExpressionAttributeValues = on.expression()
	_, err := t.client.PutItem(ctx, input)
	return t.result(err)
}

func (t *table) delete(ctx context.Context, id string, on condition) error {
	input := &dynamodb.DeleteItemInput{TableName: &t.name, Key: item{hashKey: id}.encode()}
	input.ConditionExpression, input.ExpressionAttributeValues = on.expression()
	_, err := t.client.DeleteItem(ctx, input)
	return t.result(err)
}

func (t *table) result(err error) error {
	where := "the DynamoDB table " + t.name
	switch s3bucket.Code(err) {
	case "ConditionalCheckFailedException":
		return backend.Changed(where)
	case "ResourceNotFoundException":
		return fmt.Errorf(`%s does not exist; create it, or correct "dynamodb_table" and "region"`, where)
	}
	return s3bucket.Explain(t.credentials, where, err)
}
