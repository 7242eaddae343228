extern const char* const tested_kind = TESTED_KIND;
