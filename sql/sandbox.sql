-- A connection that can reach the data files being read and the region's scratch folder, and cannot be talked out of it.
set global TimeZone = $timezone;
set temp_directory = $scratch;
set allowed_paths = $paths;
set enable_external_access = false;
set lock_configuration = true;
