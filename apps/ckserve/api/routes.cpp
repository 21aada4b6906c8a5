#include "http_api/routes.hpp"
