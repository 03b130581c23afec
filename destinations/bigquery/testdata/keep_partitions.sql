ALTER TABLE `acme-prod`.`mirror`.`orders` SET OPTIONS (partition_expiration_days = NULL)
