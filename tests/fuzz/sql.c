#include "fuzz.h"
#include "sql/statement.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct sql_operations operations = {0};
    struct str text = str_first((struct str){(const char *)data, size}, 4 * KIB);
    size_t destructive_count = 0;
    sql_read(str_take(&text, '\0'), SQL_WHOLE, &operations);
    for (size_t i = 0; i < operations.count; i++) {
        const struct sql_operation *operation = &operations.items[i];
        require(operation->verb[0]);
        require(!operation->destroys || (operation->writes && operation->digest[0]));
        require(!operation->is_unparsed || operation->writes);
        destructive_count += operation->destroys != NULL;
    }
    require(operations.count <= SQL_OPERATIONS_MAX && destructive_count <= SQL_DESTRUCTIVE_MAX + 1);
    sql_operations_free(&operations);
    return 0;
}
